lanecast_component(driver lanecast_calls lanecast_backend lanecast_schedule lanecast_frontend lanecast_reference)
# The kernel cache tells one compiler from another by the linker's hash of it.
target_link_options(lanecast_driver INTERFACE LINKER:--build-id)
