"""What runs at a bed: sources, stored state, MQTT and model updates."""
