lanecast_component(support fmt::fmt Threads::Threads)
