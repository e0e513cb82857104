"""How frames move against each other: flow, warping and cuts."""
