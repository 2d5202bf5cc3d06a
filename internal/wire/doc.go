// Package wire turns values into the JSON and CloudEvents that toolbus sends, and back. The daemon and the clients share it.
package wire
