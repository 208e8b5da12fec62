"""Delivery over MQTT. Only `delivery` and `link` import paho."""
