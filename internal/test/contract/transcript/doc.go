// Package transcript holds golden transcripts of the wire, one per flow, and the test that plays them to the real daemon.
//
// In a transcript, a line "> SUBJECT" sends the JSON below it as the identity that the subject names: bare, unless the
// line ends with "structured" or "binary"; "malformed" marks data that its schema refuses.
// "< SUBJECT" is the next message on that subject. "reply to VERB" stands for
// the reply subject of the latest such request or call. A value that differs from run to run is written <name N>.
//
// After a deliberate change to the wire, run the test with -update and read the difference.
package transcript
