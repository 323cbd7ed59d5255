# The public kernel IR builder. It must link without the front end and the runtime.
lanecast_component(builder lanecast_backend)
lanecast_shared_library(ir lanecast-ir lanecast_builder)
