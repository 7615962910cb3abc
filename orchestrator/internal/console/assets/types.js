// The shapes that the scripts share. No browser loads this file. The API's are described
// in full at /v1/openapi.json, and the evidence's in docs/ledger.md.

/**
 * @typedef {object} Visit
 * @property {Info} info
 * @property {AbortSignal} signal Aborts when the page is left.
 * @property {string} id The job that the address names, if it names one.
 * @property {URLSearchParams} query
 */
/** @typedef {{title: string, content: import("./dom.js").Child}} Page */

/** @typedef {{name: string, role: "owner" | "releaser" | "operator" | "auditor"}} Caller */
/** @typedef {{key: string, caller: Caller}} Info */
/** @typedef {{detail: string, hints?: string[]}} Problem */

/**
 * @typedef {object} Job
 * @property {string} job Its id.
 * @property {"queued" | "running" | "done" | "failed" | "cancelled"} state
 * @property {string} [step]
 * @property {string} submitter
 * @property {string} repository
 * @property {string} [lineage]
 * @property {string} [commit]
 * @property {string} [base]
 * @property {string} reviewer
 * @property {string} created
 * @property {string} [started]
 * @property {string} [ended]
 * @property {Result} [result]
 * @property {Problem} [error]
 * @property {string} [replaces]
 * @property {string} [replaced_by]
 */
/**
 * @typedef {object} Result
 * @property {string} verdict
 * @property {boolean} authorizes
 * @property {number} attempt
 * @property {number} round
 * @property {string} job
 * @property {boolean} stored
 * @property {number} entry
 * @property {string[]} reasons
 * @property {string[]} [notes]
 */
/** @typedef {{jobs: Job[], next?: string}} JobList */
/** @typedef {{choice: string, reason: string, by: string, time: string, lifted?: string[], receipt?: string}} Decision */

/** @typedef {{key: string, size: number, witnesses?: WitnessReport}} Ledger */
/** @typedef {{size: number, witnessed: boolean, witnessed_size: number, witnesses: Witness[]}} WitnessReport */
/** @typedef {{name: string, url: string, size: number, time?: string, fault?: string, conflict?: string}} Witness */

/** @typedef {{summary: string, findings: Finding[]}} Report */

/**
 * @typedef {object} Run What one reviewer did in one sandbox.
 * @property {Policy} policy
 * @property {Reason[]} [reasons]
 * @property {{version: string, tested: boolean}} [host]
 * @property {Sandbox} [sandbox]
 * @property {Probe[]} [probes]
 * @property {Call[]} [calls]
 * @property {GateDecision[]} [decisions]
 * @property {{entry: number, decision: number}[]} [results]
 * @property {Hook[]} [hooks]
 * @property {Submission[]} [submissions]
 * @property {Spend} [spend]
 */
/**
 * @typedef {object} Circumstances
 * @property {{worktree: boolean}} candidate
 * @property {{files: number, masked: number, withheld: number, changes?: Change[]}} packet
 * @property {{earlier: "none" | "unknown"}} [origin]
 * @property {string} [succeeds]
 * @property {{follow_ups?: (Finding & {fate: string})[]}} [earlier]
 * @property {{quorum: number, members: Member[]}} [panel]
 * @property {Test} [test]
 * @property {Admission} [admission]
 * @property {{name: string, generation: number}} [worker]
 * @property {{run: string, host: string, model?: string, whole: boolean}[]} [authors]
 */
/** @typedef {Run & Circumstances} Evidence */
/** @typedef {Run & {name: string, vote: string, outvoted?: boolean}} Member */

/**
 * @typedef {object} Test
 * @property {string} outcome
 * @property {string} [detail]
 * @property {number} [milliseconds]
 * @property {string} [output]
 * @property {string} [withheld]
 * @property {Sandbox} [sandbox]
 * @property {Probe[]} [probes]
 */
/**
 * @typedef {object} Admission
 * @property {{digest: string, id?: string, generation?: number}} [assignment] It has an id if the job matches it.
 * @property {boolean} [uploaded]
 * @property {{host: string, model: string, time: string}[]} [qualifications]
 */

/** @typedef {{host: string, probes?: string[], model?: {name: string, caps: Caps}, test?: {command: string}}} Policy */
/** @typedef {{name: string, outcome: string, detail: string}} Probe */
/** @typedef {{requests: number, bytes: number, tokens: number, money_millionths?: number}} Caps */
/** @typedef {{requests: number, bytes: number, input_tokens: number, output_tokens: number, money: number}} Spend */
/** @typedef {{code: string, message: string, cure?: string[]}} Reason */

/**
 * @typedef {object} Change
 * @property {string} path
 * @property {string} [old_path]
 * @property {string} status
 * @property {string} [old_mode]
 * @property {string} [new_mode]
 * @property {number} added
 * @property {number} removed
 * @property {string} coverage
 * @property {number} diff_offset
 * @property {number} diff_size
 */
/**
 * @typedef {object} Finding
 * @property {string} path
 * @property {number} line
 * @property {string} quote
 * @property {string} severity
 * @property {string} message
 * @property {boolean} anchored
 * @property {boolean} [removed]
 * @property {string} [rule]
 * @property {string} [member]
 */
/**
 * @typedef {object} Sandbox
 * @property {string} identity
 * @property {string} backend
 * @property {string} [backend_version]
 * @property {string} kernel
 * @property {number} landlock_abi
 * @property {string} cgroup
 * @property {string} seccomp_sha256
 * @property {boolean} gone
 */
/**
 * @typedef {object} Call
 * @property {number} entry
 * @property {number} number
 * @property {"sent" | "settled" | "refused"} stage
 * @property {string} [outcome]
 * @property {string} [detail]
 * @property {number} [input_tokens]
 * @property {number} [output_tokens]
 */
/** @typedef {{entry: number, tool: string, input: string, allowed: boolean, rule?: string, reason?: string}} GateDecision */
/** @typedef {{entry: number, moment: string, tool?: string, allowed: boolean}} Hook */
/** @typedef {{entry: number, verdict: string, summary: string, findings?: Finding[], flaw?: string}} Submission */
/** @typedef {{name: string, outcome: string, details: string[]}} Claim */
/**
 * @typedef {object} Bot
 * @property {string} name
 * @property {string} [summary]
 * @property {string} [host]
 * @property {string} [model]
 * @property {string} state
 * @property {{detail: string, hints?: string[]}} [error]
 * @property {{kind: string, what: string, how: string}[]} boundary
 * @property {{time: string, entry: number, admitted: boolean, outdated: boolean, claims: Claim[]}} [proof]
 */
/** @typedef {{session: string, sandbox: string, requester: string, expires: string, approved: boolean}} TerminalRequest */
/** @typedef {{session: string, sandbox: string, requester: string, opened: string, expires: string, bytes_in: number, bytes_out: number}} LiveTerminal */
/**
 * @typedef {object} Terminals
 * @property {string} address
 * @property {string} owner
 * @property {string} [fault]
 * @property {string[]} sandboxes
 * @property {TerminalRequest[]} pending
 * @property {LiveTerminal[]} live
 * @property {Record<string, number>} drops
 */

export {};
