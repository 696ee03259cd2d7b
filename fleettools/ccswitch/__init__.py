"""Floor 5: several subscriptions of one person, and moving sessions between them."""
