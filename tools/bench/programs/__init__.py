"""Every row of the benchmark."""

from . import assorted, basics, layouts, network, new_forms, real_work, siblings, spellings

PARTS = (basics, layouts, real_work, network, new_forms, spellings, assorted, siblings)
WORKLOADS = [work for part in PARTS for work in part.WORKLOADS]
