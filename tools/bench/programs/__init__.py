"""Every row of the benchmark."""

from . import assorted, basics, layouts, network, new_forms, real_work, spellings

WORKLOADS = [
    work for part in (basics, layouts, real_work, network, new_forms, spellings, assorted) for work in part.WORKLOADS
]
