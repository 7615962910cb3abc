package orchestrator

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/sequester/sequester/adapters"
	"github.com/sequester/sequester/internal/problem"
	"github.com/sequester/sequester/orchestrator/internal/evidence"
	"github.com/sequester/sequester/orchestrator/internal/home"
	"github.com/sequester/sequester/orchestrator/internal/service"
	"github.com/sequester/sequester/orchestrator/internal/wire"
	"github.com/sequester/sequester/packets"
	"github.com/sequester/sequester/packets/artifact"
)

// An uploaded packet is its sender's word. Unless an assignment vouches for it, it is
// given ids and a lineage that no commit and no other sender can have. So it cannot bar
// another's change, spend its attempts, learn its findings or answer for it.

// unnamedRepository is that of a packet which was sent with no name.
const unnamedRepository = "upload"

// takeUpload stands in for resolving a commit and building its packet.
func (j *job) takeUpload() (err error) {
	j.progress("unpacking the packet")
	if j.packet, err = unpackUpload(j.order.packet, j.packetDir); err != nil {
		return err
	}
	repository := cmp.Or(j.repository, unnamedRepository)
	// Neither a git object nor a change's content hashes a text that begins like this.
	id := evidence.Digest([]byte("sequester/upload/v1\n" + j.uploader() + "\n" + repository + "\n" + j.packet.Digest + "\n"))
	j.packet.Content = id
	j.candidate = &packets.Candidate{Repository: repository, Commit: id, Tree: id}
	j.writeCommit = j.candidate.WriteCopy // It says why there is none.
	return nil
}

// uploader is the name of no caller.
func (j *job) uploader() string { return "upload:" + cmp.Or(j.submitter, wire.OwnerName) }

func unpackUpload(archive, dir string) (*packets.Packet, error) {
	file, err := os.Open(archive)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	packet := &packets.Packet{Dir: dir}
	if packet.Digest, packet.Manifest, err = artifact.ReadArchive(io.NewSectionReader(file, 0, info.Size()), dir); err != nil {
		return nil, problem.Input("the upload is no packet: %v", withoutPath(err)).Hint("send a folder that `sequester packet --out` wrote")
	}
	// Masked text bars authority, and only the manifest still tells of it.
	for _, change := range packet.Manifest.Changes {
		for _, s := range change.Secrets {
			packet.Secrets = append(packet.Secrets, packets.Secret{Path: change.Path, Line: s.Line, Rule: s.Rule, Masked: s.Masked})
		}
	}
	return packet, nil
}

// inspectUpload refuses a packet that is malformed, or comes with a claim about itself.
func (r runner) inspectUpload(task service.Task) (service.Change, error) {
	if asked := task.Request; asked.Commit != "" || asked.Base != "" || asked.Worktree {
		return service.Change{}, problem.Input("an uploaded packet goes with no commit, base or worktree").
			Hint("leave them out; only an owner's assignment can say which commit a packet shows")
	}
	workspace, err := r.state.NewWorkspace()
	if err != nil {
		return service.Change{}, err
	}
	defer workspace.Close()
	dir, err := workspace.MakeDir("packet")
	if err == nil {
		_, err = unpackUpload(task.Upload, dir)
	}
	return service.Change{Lineage: task.Request.Lineage}, err
}

func (o ReviewOptions) checkPacket() error {
	if o.Packet != "" && (o.Range != "" || o.Worktree) {
		return problem.Input("--packet goes with no range and no --worktree").Hint("choose the change when you run `sequester packet`")
	}
	return nil
}

// archivePacket copies the packet that the options name, if they do, so that it takes the
// same way as an upload.
func (o ReviewOptions) archivePacket(ctx context.Context, state home.State) (archive string, remove func(), err error) {
	if o.Packet == "" {
		return "", func() {}, nil
	}
	workspace, err := state.NewWorkspace()
	if err != nil {
		return "", nil, err
	}
	archive = filepath.Join(workspace.Path(), "packet.tar")
	file, err := os.Create(archive)
	if err == nil {
		_, err = artifact.WriteArchive(ctx, file, o.Packet)
		err = cmp.Or(err, file.Close())
	}
	if err != nil {
		workspace.Close()
		return "", nil, err
	}
	return archive, workspace.Close, nil
}

// sendPacket uploads a finished packet, and names it in the request.
func (s *Submitted) sendPacket(ctx context.Context, o ReviewOptions, request *wire.Submit) (err error) {
	if request.Repository == "" {
		if request.Repository, err = repositoryAround(ctx, o.Dir); err != nil {
			return problem.Input("find the packet's repository: %v", err).Hint("name it with `sequester submit --repository NAME`")
		}
	}
	s.tell("sending the packet")
	s.asked.repository = request.Repository
	upload, err := s.daemon.upload(ctx, wire.Packet, func(w io.Writer) (err error) {
		s.asked.packet, err = artifact.WriteArchive(ctx, w, o.Packet)
		return err
	})
	if err == nil {
		request.Upload = upload.ID
	}
	return err
}

func repositoryAround(ctx context.Context, dir string) (string, error) {
	settings, err := Choices{Host: adapters.Checks}.load()
	if err != nil {
		return "", err
	}
	c, err := packets.Resolve(ctx, packets.ResolveOptions{Dir: dir, Range: "HEAD"})
	if err != nil {
		return "", err
	}
	defer c.Close()
	return settings.RepositoryName(c), nil
}
