"""The gateway, through which a program in a sandbox reaches its one model."""
