"""Crowds and flocks in Blender: their requests, their objects, and what is stored for editing them.

Start reading at `populating`, which runs the stages of a request in order. `track_planning` captures the `site` and
simulates the agents as discs. `level_of_detail` gives each agent an armature (`bodies`) or makes it an instanced walker
(`instances`), `separating` keeps the bodies out of each other, and `placing` puts the result into the scene. `editing`
and `removal` change a crowd that exists, and ask `ownership` which objects the user has made their own.
"""
