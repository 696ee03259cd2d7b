"""Questions get answered, and answers get applied: blocks, the models' ladder, and the puller."""
