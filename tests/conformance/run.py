"""Runs every conformance case. See runner.py for the arguments."""

import cases
import extents
import harder_cases
import loop_forms
import more_forms
import right_values
from runner import main

MODULES = cases, harder_cases, right_values, extents, more_forms, loop_forms
main([case for module in MODULES for group in module.GROUPS for listed in group() for case in listed])
