"""Run isl's scheduler in several configurations at once, and say what each does to a kernel."""

import sys

import recover

source = sys.argv[1] if sys.argv[1:] else "schedules/matmul.c"
schedulers = [recover.Scheduler(fusion="none"), recover.Scheduler(fusion="max", tile=32)]
for outcome in recover.diff_many((source, scheduler) for scheduler in schedulers):
    print(schedulers[outcome.index])
    for line in [outcome.error] if outcome.error else outcome.result.summary:
        print(f"  {line}")
