// Package examples runs the programs in examples/ against the real daemon. The model loops run on each provider's own
// SDK, against loopback stand-ins that refuse what that provider is documented or reported to refuse.
package examples
