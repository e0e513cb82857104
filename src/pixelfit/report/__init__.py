"""Pictures, scores and pages that let people judge a result."""
