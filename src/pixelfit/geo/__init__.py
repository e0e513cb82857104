"""Maps: slope, hillshade, and gridding on the ground or on the globe."""
