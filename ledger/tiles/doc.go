// Package tiles reads, writes and serves a log in the layout of
// https://c2sp.org/tlog-tiles:
//
//	checkpoint             the newest signed tree, with the cosignatures that exist for it
//	witnessed              the newest checkpoint that met the log's quorum (an addition to the layout)
//	tile/L/N[.p/W]         hashes
//	tile/entries/N[.p/W]   entries
//
// A [Source] is trusted with nothing. A [Reader] hands out only what it has
// checked against a signed root.
package tiles
