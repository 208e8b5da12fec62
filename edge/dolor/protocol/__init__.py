"""What beds, the ward and the tools say to each other over MQTT."""
