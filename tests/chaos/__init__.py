"""Faults, on the split system with Postgres. docs/reliability.md says what each must show.

python -m tests.chaos [SCENARIO ...]       kills, restarts, crowds, overload and oversized input
python -m tests.chaos.fuzz [PARSER ...]    our own parsers, under atheris
"""
