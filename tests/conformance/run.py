"""Runs every conformance case. See runner.py for the arguments."""

import cases
import harder_cases
from runner import main

main([case for group in cases.GROUPS + harder_cases.GROUPS for listed in group() for case in listed])
