"""What leaves the ward: notifications, the heartbeat, HL7 v2 and FHIR."""
