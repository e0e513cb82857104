"""Classic and steering kernel regression (Takeda, Farsiu and Milanfar)."""
