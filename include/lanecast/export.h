#pragma once

/* Marks what the shared libraries export. Everything else is hidden. */
#define LANECAST_API __attribute__((visibility("default")))
