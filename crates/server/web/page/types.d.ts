// What the page reads of the HTTP API. /v1/openapi.json describes each field.

export type Status =
  | "queued"
  | "running"
  | "waiting"
  | "paused"
  | "finalizing"
  | "completed"
  | "failed"
  | "cancelled"
  | "timed_out";

export interface Usage {
  input_tokens: number;
  cached_tokens: number;
  output_tokens: number;
  cost_usd: number | null;
}

export interface Request {
  id: number;
  kind: string;
  tool: string;
  arguments: unknown;
}

export interface Session {
  id: string;
  parent: string | null;
  agent: string;
  label: string | null;
  status: Status;
  reason: string | null;
  assignment: number;
  runs: number;
  turns: number;
  pending: number;
  entries: number;
  usage: Usage;
  assigned: number;
  changed: number;
  timers?: { name: string; at: number; note: string }[];
  requests: Request[];
}

export interface Job {
  id: string;
  task: string;
  status: Status;
  sessions: number;
  paused_sessions: number;
  failed_sessions: number;
  usage: Usage;
  created: number;
  finished: number | null;
  blocked: boolean;
  requests: Request[];
}

export interface Agent {
  name: string;
  description: string;
}

export interface Outcome {
  status: Status;
  output?: string | null;
  causes?: { message: string }[];
  review?: string | null;
  details?: Record<string, unknown>;
}

export interface Envelope {
  seq: number | null;
  kind: string;
  from: string | null;
  text?: string;
  outcome?: Outcome;
  call?: string;
}

export interface InboxItem extends Envelope {
  admitted: boolean;
  fenced_to: number | null;
}

export type Entry = { envelope: Envelope } | { item: unknown };

export interface TreeEvent {
  cursor: string;
  at: number;
  session: string;
  type: string;
  data: {
    run?: number;
    seq?: number;
    seqs?: number[];
    kind?: string;
    from?: string | null;
    fence?: number;
    status?: Status;
    end?: string;
    causes?: { message: string }[] | null;
  };
}

export interface Progress {
  session: string;
  type: string;
  text: string | null;
}

export interface Result {
  item: string;
  session: string | null;
  status: Status | null;
  output: string | null;
  error: string | null;
  usage: Usage;
  branch: string | null;
  branch_state: "unmerged" | "merged" | "lost" | "deleted" | null;
  details: { diffstat?: string } | null;
}

export interface Landed {
  item: string;
  session: string;
  result: string;
  error: string | null;
}

export type Piece =
  "end" | { start: string } | { link: string } | { numbered: number } | { text: string };

/** What each kind of request gives. */
export interface Replies {
  job: Job;
  markdown: Piece[];
  merge: { branch: string; items: Landed[] };
  patch: { patch: string; unrecorded: string[] };
  preview: { path: string; effect: string; hunks: string } | null;
  redo: { item: string };
  results: { items: Result[]; is_list: boolean };
  agents: { agents: Agent[] };
  jobs: { jobs: Job[]; next: string | null };
  session: { task: string; outcome: Outcome | null };
  tree: { sessions: Session[]; usage: Usage };
  transcript: { entries: Entry[]; total: number };
  inbox: { envelopes: InboxItem[]; total: number };
}
