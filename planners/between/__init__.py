"""Plan in-betweens: keep the animator's interpolation, and change only what slides or collides.

Start reading at `in_between.plan_between`. `rejoin` and `support` serve the blend from a planned motion into the user's
own keys. A length in "metres in an adult" is multiplied by the body's size.
"""
