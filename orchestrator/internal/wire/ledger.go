package wire

import "github.com/sequester/sequester/ledger/witness"

// Ledger says how far the ledger has got, and who has cosigned it.
type Ledger struct {
	Key  string `json:"key"`
	Size uint64 `json:"size"`
	// Trust is a trust file of the key and the daemon's witnesses. It is only as
	// trustworthy as the daemon.
	Trust string `json:"trust"`
	// Witnesses is absent if there are none.
	Witnesses *witness.Report `json:"witnesses,omitempty"`
}

// Grant allows the content and the lineage of a job more attempts.
type Grant struct {
	Job      string `json:"job"`
	Attempts int    `json:"attempts"`
}

// Release binds a build, by its SHA-256, to the verdict of a receipt.
type Release struct {
	Receipt  string `json:"receipt"`
	Artifact string `json:"artifact" pattern:"^[0-9a-f]{64}$"`
}

// Released is the receipt of a release, and the key that verifies it.
type Released struct {
	Receipt string `json:"receipt"`
	Key     string `json:"key"`
}

// Attest asks for a receipt as an in-toto statement.
type Attest struct {
	Receipt string `json:"receipt"`
}

// Attestation holds the text of a DSSE envelope.
type Attestation struct {
	Envelope string `json:"envelope"`
}

// Prove asks for the inclusion proof of entry Index, or else for the consistency
// proof from the first Old entries.
type Prove struct {
	Index *uint64 `json:"entry,omitempty"`
	Old   uint64  `json:"old,omitempty"`
	// Size is that of the checkpoint to lead to, or To is a receipt that holds it. With
	// neither it is the latest.
	Size *uint64 `json:"size,omitempty"`
	To   string  `json:"to,omitempty"`
}

// Proof is a tlog-proof or a consistency file.
type Proof struct {
	File string `json:"file"`
	// Witnessed is true if its checkpoint meets the quorum, or there is none.
	Witnessed bool `json:"witnessed"`
}

// Backup names a folder on the daemon's machine. Only the daemon's own user may.
type Backup struct {
	Folder string `json:"folder"`
}

// BackedUp has the number of entries in a backup.
type BackedUp struct {
	Size uint64 `json:"size"`
}

// Tell asks what a job's entries commit to.
type Tell struct {
	Job string `json:"job"`
}

// Story tells a job's entries in words, which may quote the model. It is empty if
// the evidence is not kept.
type Story struct {
	Entries []Told `json:"entries"`
}

// Told is one entry of a Story.
type Told struct {
	Index uint64 `json:"entry"`
	Text  string `json:"text"`
}
