"""Plan how one character picks a prop up and puts it down, with grips that are found from the prop's mesh.

A grasp *candidate* is a rough frame for an open hand, which is cheap to make and to rank. A *grip* is a candidate whose
hand has been seated on the prop, and whose fingers have been closed. A length "in an adult" is multiplied by the body's
size.
"""
