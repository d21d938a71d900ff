import { decode } from "../../codec/decode.ts";
import { NO_CLASSES } from "../../definition.ts";
import { now } from "../../platform/time/clock.ts";
import type { Carrier, FromGuard } from "./letters.ts";
import { Claim, endsRun, Flag, Kind, type Phase, type Report, type Request, type ThreadSlot } from "../protocol.ts";

/** To ask a deaf thread for a sign of life would double each trip, so it is asked only after so long a silence. */
const QUIET_MILLIS = 2;

/** A slot's thread. */
interface Peer {
  readonly ended: unknown;
  /** True if no slot has a run. */
  readonly isIdle: boolean;
  handOff(request: Request): void;
  setClaims(claims: number): void;
}

/** The host's end of one slot. It knows only what it has sent and heard, so a run that was sent counts as begun. */
export class MessageSlot implements ThreadSlot {
  readonly #index: number;
  readonly #peer: Peer;
  readonly #carrier: Carrier;
  #run = 0;
  /** The id of the current run's task. */
  #taskId = 0;
  #heardAt = 0;
  /** True if the current run cannot be revoked: the guard would hear of that too late, or the input has been moved. */
  #isFinal = false;
  /** `asked` is `pending` while the guard tries to revoke the run. */
  #phase: "ended" | "pending" | "asked" | "revoked" | "running" | "loading" = "ended";
  /** True if the handler had been called when the loading began. */
  #hadBegun = false;
  #startedAt: number | undefined;
  #answered = false;
  #listens = false;
  #neverBegins = false;

  constructor(index: number, peer: Peer, carrier: Carrier) {
    this.#carrier = carrier;
    this.#index = index;
    this.#peer = peer;
  }

  get run(): number {
    return this.#run;
  }

  get taskId(): number {
    return this.#taskId;
  }

  /** A run that the guard has revoked is pending until the pool does so too. Nothing can keep the host from its own. */
  get phase(): Phase {
    if (this.#carrier.isInstant && this.#phase !== "ended") return "running";
    return this.#phase === "asked" || this.#phase === "revoked" ? "pending" : this.#phase;
  }

  get isSilent(): boolean {
    return this.#phase === "asked";
  }

  get answered(): boolean {
    return this.#answered;
  }

  get listens(): boolean {
    return this.#listens;
  }

  get begun(): boolean {
    if (this.#phase === "loading") return this.#hadBegun || !(this.#peer.ended || this.#carrier.isInstant);
    return this.#phase !== "revoked" && this.#phase !== "ended";
  }

  get millisRun(): number | undefined {
    return this.#startedAt && now() - this.#startedAt;
  }

  handOff(request: Request): void {
    this.#markSent(request, true);
    this.#peer.handOff(request);
  }

  /** `claimed` is the request that the report says the slot has claimed, if any. */
  follow({ kind, payload, began, took }: Report, claimed: Request | undefined): void {
    this.#heardAt = began + took;
    if (endsRun(kind)) {
      this.#run++;
      this.#phase = "ended";
      this.#answered = this.#listens = this.#neverBegins = false;
    } else if (kind === Kind.Loading) {
      this.#phase = "loading";
      this.#hadBegun = decode(payload, NO_CLASSES) as boolean;
    } else if (kind === Kind.Loaded || kind === Kind.Started) {
      this.#phase = "running";
      if (kind === Kind.Started) this.#startedAt = began;
    }
    if (claimed !== undefined) this.#markSent(claimed, false);
  }

  hear(news: Extract<FromGuard, { readonly slot: number }>): void {
    if (news.run !== this.#run) return;
    if ("answered" in news) [this.#answered, this.#listens] = [news.answered, news.listens];
    else if ("neverBegins" in news) this.#neverBegins ||= news.neverBegins;
    else if (this.#phase === "asked" || this.#phase === "pending") this.#phase = news.revoked ? "revoked" : "running";
  }

  interrupt(interrupt: "current" | "all"): boolean {
    this.#peer.setClaims(Claim.None); // Or ending this run would start the next, which may have been cancelled before it.
    this.#carrier.tellGuard({ slot: this.#index, run: this.#run, interrupt });
    return this.#phase === "revoked" || this.#neverBegins;
  }

  grant(grant: number): void {
    this.#carrier.tellGuard({ slot: this.#index, run: this.#run, grant });
  }

  /** The first call asks the guard, and a later one has its answer. */
  revoke(): boolean {
    if (this.#phase === "pending" && !this.#carrier.mayBeReading) {
      this.#phase = "asked";
      if (!this.#isFinal) this.#carrier.tellGuard({ slot: this.#index, run: this.#run, revoke: true });
    }
    return this.#phase === "revoked";
  }

  /** A kill cannot miss, and each claim is reported before it begins, so there is no race to win. */
  condemn(): boolean {
    return true;
  }

  /**
   * A run that is final is pending only while the thread owes a sign of life. That is the report which starts a time
   * limit, or else an answer. Beside other runs it owes none, since those may be computing.
   */
  #markSent({ definition, flags, payload }: Request, isHandOff: boolean): void {
    const carrier = this.#carrier, isTimed = (flags & Flag.Timed) !== 0;
    const isFinal = this.#isFinal = carrier.isDeaf === true || (carrier.moves === true && payload.moves && isHandOff);
    const mayBeBlocked = isFinal && isHandOff && (!carrier.isDeaf || now() - this.#heardAt > QUIET_MILLIS);
    const owesSign = (mayBeBlocked || (isFinal && isTimed)) && this.#peer.isIdle;
    if (owesSign && !isTimed) carrier.tellGuard({ slot: this.#index, run: this.#run, isThere: true });
    this.#phase = isFinal && !owesSign ? "running" : "pending";
    this.#taskId = definition.id;
    this.#startedAt = undefined;
  }
}
