"""The nurses' page: hears the beds over MQTT, keeps their history, and passes answers back."""
