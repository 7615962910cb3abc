// The other side of TestHostNostrTools. It reads our events on stdin, and prints
// what nostr-tools makes of them, with events of its own that follow the draft.
import { randomUUID, webcrypto } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { nip19, nip44 } from 'nostr-tools'
import { finalizeEvent, getPublicKey, verifyEvent } from 'nostr-tools/pure'

globalThis.crypto ??= webcrypto

const { nsecs, events, frames, scope, now } = JSON.parse(readFileSync(0, 'utf8'))
const [owner, agent, gateway] = nsecs.map(nsec => nip19.decode(nsec).data)
const requester = getPublicKey(gateway)
const shared = nip44.getConversationKey(gateway, scope.agent)

const sign = (key, kind, recipient, tags, content) =>
  finalizeEvent({ kind, created_at: now, content, tags: [['p', recipient], ['e', scope.thread], ['h', scope.channel], ...tags] }, key)

const session = randomUUID()
const expires_at = now + 3600
const terms = (key, stage, request_id) =>
  sign(key, 30624, scope.agent, [['d', `terminal:${session}:${stage}`], ['expiration', `${expires_at}`]],
    JSON.stringify({ version: 1, mode: 'terminal', session, scope, expires_at, requester, request_id }))
const request = terms(gateway, 'request', null)
const grant = terms(owner, 'grant', request.id)

const ended = sign(agent, 30624, requester, [['d', `terminal:${session}:ended`]],
  JSON.stringify({ version: 1, mode: 'terminal', session, status: 'ended', grant, bytes_in: 3, bytes_out: 7 }))

// Each of our frames comes back, under this grant and with no tag but the draft's.
const plaintexts = frames.map(frame => nip44.decrypt(frame.content, shared))
const replies = plaintexts.map(text =>
  sign(gateway, 24203, scope.agent, [], nip44.encrypt(JSON.stringify({ ...JSON.parse(text), grant: grant.id }), shared)))

console.log(JSON.stringify({
  verified: Object.fromEntries(Object.entries(events).map(([kind, event]) => [kind, verifyEvent(event)])),
  npub: nip19.npubEncode(getPublicKey(owner)),
  plaintexts, request, grant, ended, replies,
}))
