"""From the data to their observation: what the user did not say is measured here."""
