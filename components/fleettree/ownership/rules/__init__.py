"""The rules of the removal verdict, one to a file. `ownership/verdicts.py` gives their order."""
