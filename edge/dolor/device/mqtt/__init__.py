"""Delivery over MQTT. Only `connect` and `link` import paho."""
