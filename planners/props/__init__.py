"""Picking up, carrying and putting down, alone or together."""
