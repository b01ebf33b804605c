"""Decode, route, window, schedule, publish. Nothing here knows a broker."""
