"""Runs every conformance case. See runner.py for the arguments."""

import cases
import harder_cases
import loop_forms
import more_forms
import right_values
from runner import main

GROUPS = cases.GROUPS + harder_cases.GROUPS + right_values.GROUPS + more_forms.GROUPS + loop_forms.GROUPS
main([case for group in GROUPS for listed in group() for case in listed])
