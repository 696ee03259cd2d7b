"""Floor 5: telling a person, and the switch that stops everything automatic."""
