"""Building the face networks and the face head from data that may ship."""
