package forge

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// Digest returns the digest that [Statement] puts in the field of this name.
func Digest(name string) Hash { return sha256.Sum256([]byte(name)) }

// Statement returns an approval that authorizes an artifact. Each change, "name
// value", replaces the line of that name or else is added at the end.
func Statement(changes ...string) string {
	digest := func(name string, size int) string {
		sum := Digest(name)
		return fmt.Sprintf("%s %x", name, sum[:size])
	}
	lines := []string{
		"sequester/verdict/v1", digest("repo", 32), digest("commit", 20), digest("tree", 20), digest("base", 20),
		digest("content", 32), digest("packet", 32), digest("policy", 32), digest("evidence", 32), digest("artifact", 32),
		"attempt 1", "round 2", "basis model", "verdict approve", "authorizes yes", fmt.Sprint("time ", Time),
	}
	return Change(lines, changes...)
}

// Change joins the lines of an entry, after making changes as [Statement] does.
func Change(lines []string, changes ...string) string {
	var added []string
	for _, change := range changes {
		name, _, _ := strings.Cut(change, " ")
		if i := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, name+" ") }); i >= 0 {
			lines[i] = change
		} else {
			added = append(added, change)
		}
	}
	return strings.Join(slices.Concat(lines, added), "\n") + "\n"
}

// Checkpoint is a signed note, in parts that a test may change.
type Checkpoint struct {
	Body       string
	Signatures []string // whole lines
}

// Sign returns any text as a note.
func Sign(body string, signers ...Key) Checkpoint {
	c := Checkpoint{Body: body}
	for _, signer := range signers {
		c.Signatures = append(c.Signatures, signer.Sign(body))
	}
	return c
}

func (c Checkpoint) String() string { return c.Body + "\n" + strings.Join(c.Signatures, "") }

// Checkpoint signs the first size entries. The first signer is the log.
func (t Tree) Checkpoint(size uint64, signers ...Key) Checkpoint {
	root := t.Root(size)
	return Sign(fmt.Sprintf("%s\n%d\n%s\n", signers[0].Name, size, Base64(root[:])), signers...)
}

// Receipt is a receipt file, in parts that a test may change.
type Receipt struct {
	Statement string
	Index     uint64
	Proof     []Hash
	Checkpoint
}

// Receipt proves one of the given entries. The first signer is the log.
func (t Tree) Receipt(index, size uint64, signers ...Key) Receipt {
	return Receipt{t[index], index, t.Inclusion(index, size), t.Checkpoint(size, signers...)}
}

// Prove returns the receipt of a statement in a log that is otherwise filler.
func Prove(statement string, index, size uint64, signers ...Key) Receipt {
	return Tree{index: statement}.Receipt(index, size, signers...)
}

func (r Receipt) String() string {
	return fmt.Sprintf("c2sp.org/tlog-proof@v1\nextra %s\nindex %d\n%s\n%s", Base64([]byte(r.Statement)), r.Index, hashLines(r.Proof), r.Checkpoint)
}

// Consistency is a consistency file, in parts that a test may change.
type Consistency struct {
	Old   uint64
	Proof []Hash
	Checkpoint
}

// Extend returns the file that leads from old entries to size. The first signer is the log.
func (t Tree) Extend(old, size uint64, signers ...Key) Consistency {
	return Consistency{old, t.Consistency(old, size), t.Checkpoint(size, signers...)}
}

func (c Consistency) String() string {
	return fmt.Sprintf("sequester/consistency/v1\nold %d\n%s\n%s", c.Old, hashLines(c.Proof), c.Checkpoint)
}

func hashLines(proof []Hash) string {
	var lines strings.Builder
	for _, hash := range proof {
		lines.WriteString(Base64(hash[:]) + "\n")
	}
	return lines.String()
}
