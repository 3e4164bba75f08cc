package internal

// ServicePrefix begins the Chat.Channel of each of a fleet's further chat services.
const ServicePrefix = "service/"
