"""The one door: arrays, frames and files become a checked sample."""
