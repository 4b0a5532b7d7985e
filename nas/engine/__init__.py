"""The search. `loop.py` reads top to bottom: propose, screen, measure, train, record."""
