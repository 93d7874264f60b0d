"""The one training loop. It knows a model only through its loss and its validation."""

import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from itertools import count, islice
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from nmtlib.hardware import keep_freed_memory
from nmtlib.lanes import aside
from nmtlib.processes import stop_requests
from nmtlib.progress import Progress, log
from nmtlib.training.checkpoints import Checkpoints
from nmtlib.training.ranks import Ranks
from nmtlib.training.recipe import Recipe


class Task(Protocol):
    """What is trained. A batch is an array of rows of the corpus."""

    module: nn.Module

    def batches(self, seed: tuple[int, int]) -> list[np.ndarray]:
        """An epoch's batches, the same for the same seed."""

    def tokens(self, rows: np.ndarray) -> int:
        """The batch's target tokens, without padding."""

    def loss(self, rows: np.ndarray) -> Tensor:
        """The loss, summed over those tokens."""

    def validate(self) -> dict[str, float]:
        """`valid_loss` and `valid_bleu`."""


@dataclass
class Position:
    """How far a run has come."""

    update: int = 0
    epoch: int = 0
    batch: int = 0  # Batches taken in this epoch.
    tokens: int = 0
    step_seconds: float = 0.0  # In updates alone.
    seconds: float = 0.0  # With validation and checkpoints.
    history: list[dict[str, float]] = field(default_factory=list)  # A row for each validation.

    def best(self) -> dict[str, float]:
        """The best validation so far; the loss decides while BLEU is level."""
        return max(self.history, key=lambda row: (row["valid_bleu"], -row["valid_loss"]))

    def recent(self, n: int) -> list[int]:
        return [int(row["update"]) for row in self.history[-n:]]

    def is_done(self, recipe: Recipe) -> bool:
        """Training ends only at a validation."""
        if not self.history:
            return False
        last = self.history[-1]
        if last["update"] >= recipe.max_updates or recipe.is_late(last["seconds"]):
            return True
        if not recipe.patience or last["update"] <= recipe.warmup:
            return False
        return self.best()["update"] not in self.recent(recipe.patience)


class Trainer:
    def __init__(
        self,
        task: Task,
        recipe: Recipe,
        dtype: torch.dtype = torch.float32,
        ranks: Ranks | None = None,
    ) -> None:
        keep_freed_memory()
        self.task, self.recipe, self.dtype, self.position = task, recipe, dtype, Position()
        self.device, self.ranks = next(task.module.parameters()).device, ranks or Ranks()
        self.loss = self.ranks.wrap(task.module, lambda rows: task.loss(rows))
        self.optimizer = torch.optim.Adam(task.module.parameters(), betas=(0.9, 0.98), fused=True)
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=dtype == torch.float16)
        self.stream = self._stream()
        # Since the last validation: this rank's loss, and the tokens of all ranks.
        self.recent_loss, self.recent_tokens = torch.zeros((), device=self.device), 0
        self._seed()

    def _seed(self) -> None:
        """Each rank draws its own dropout."""
        seed, rank, update = self.recipe.seed, self.ranks.rank, self.position.update
        other = np.random.SeedSequence([seed, rank, update]).generate_state(1)[0]
        torch.manual_seed(int(other) if rank else seed)

    def _stream(self) -> Iterator[np.ndarray]:
        at = self.position
        for at.epoch in count(at.epoch):  # noqa: B020
            for rows in self.task.batches((self.recipe.seed, at.epoch))[at.batch :]:
                at.batch += 1
                yield rows
            at.batch = 0

    def step(self) -> tuple[Tensor, int]:
        """One update. Returns this rank's summed loss and the target tokens of all ranks."""
        batches = list(islice(self.stream, self.recipe.accumulate))
        tokens, total = sum(map(self.task.tokens, batches)), torch.zeros((), device=self.device)
        share = self.ranks.share(batches)
        # A rank with no row must still take part in the exchange of gradients.
        for index, rows in enumerate(share or [batches[0][:1]], 1):
            with self.ranks.apart() if index < len(share) else nullcontext():
                with torch.autocast(self.device.type, self.dtype, self.dtype != torch.float32):
                    loss = self.loss(rows) if share else 0 * self.loss(rows)
                # The exchange takes the mean over ranks, where the sum is wanted.
                self.scaler.scale(loss / (tokens / self.ranks.size)).backward()
            total += loss.detach()
        self.position.update += 1
        self.position.tokens += tokens
        aside(self._descend, self.device)
        return total, tokens

    def _descend(self) -> None:
        if self.recipe.clip_norm:
            self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_norm_(self.task.module.parameters(), self.recipe.clip_norm)
        self.optimizer.param_groups[0]["lr"] = self.recipe.rate(self.position.update)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()

    def _save(self, checkpoints: Checkpoints) -> None:
        at, on_gpu = self.position, self.device.type == "cuda"
        own = {
            "random": torch.get_rng_state(),
            "gpu_random": torch.cuda.get_rng_state(self.device) if on_gpu else None,
            "recent_loss": float(self.recent_loss),
        }
        first, *others = self.ranks.gather(own)
        state = first | {
            "other_ranks": others,
            "position": asdict(at),
            "recent_tokens": self.recent_tokens,
            "optimizer": self.optimizer.state_dict(),
            "scaler": self.scaler.state_dict(),
        }
        keep = {int(at.best()["update"]), *at.recent(self.recipe.average)} if at.history else set()
        self.ranks.first(lambda: checkpoints.save(state, self.task.module, at.update, keep))

    def _resume(self, checkpoints: Checkpoints) -> None:
        state = checkpoints.state()
        if state is None:
            return
        self.position = Position(**state["position"])
        self.task.module.load_state_dict(checkpoints.weights(self.position.update))
        self.optimizer.load_state_dict(state["optimizer"])
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
        # The run may have had more ranks or fewer. Checkpoints of version 0.1 lack these keys.
        saved = [state, *state.get("other_ranks", [])][self.ranks.rank :: self.ranks.size]
        self.recent_loss += sum(each.get("recent_loss", 0) for each in saved)
        self.recent_tokens = state.get("recent_tokens", 0)
        self._seed()
        if saved:
            torch.set_rng_state(saved[0]["random"])
            if saved[0]["gpu_random"] is not None and self.device.type == "cuda":
                torch.cuda.set_rng_state(saved[0]["gpu_random"], self.device)
        if not self.position.is_done(self.recipe):
            log.info("Resuming from update %d", self.position.update)

    def _stretch(self, advance: Callable[[], None], signals: list[int]) -> bool:
        """Train and then validate. A signal to any rank ends this early, which returns False."""
        at, recipe, started = self.position, self.recipe, time.monotonic()
        every, stopped = recipe.validate_every, False
        end = min(at.update + every - at.update % every, recipe.max_updates)
        self.task.module.train()
        while at.update < end:
            loss, tokens = self.step()
            self.recent_loss += loss
            self.recent_tokens += tokens
            advance()
            late = recipe.is_late(at.seconds + time.monotonic() - started)
            votes = self.ranks.gather((late, bool(signals)))
            if votes[0][0]:  # Rank 0 keeps the time.
                break
            if stopped := at.update < end and any(signalled for _, signalled in votes):
                break
        train_loss = sum(self.ranks.gather(float(self.recent_loss))) / self.recent_tokens
        at.step_seconds += time.monotonic() - started
        if not np.isfinite(train_loss):
            raise FloatingPointError(
                f"the loss became {train_loss} before update {at.update}; lower learning_rate"
            )
        self.task.module.eval()
        scores = {} if stopped else self.ranks.first(self.task.validate)
        at.seconds = self.ranks.first(lambda: at.seconds + time.monotonic() - started)
        if not stopped:
            row = {"update": at.update, "epoch": at.epoch + 1, "train_loss": train_loss}
            at.history.append({**row, **scores, "seconds": at.seconds})
            self.recent_loss, self.recent_tokens = torch.zeros_like(self.recent_loss), 0
        return not stopped

    def train(self, checkpoints: Checkpoints) -> None:
        """Go on from the checkpoint. SIGTERM or Ctrl-C saves another: an InterruptedError."""
        self._resume(checkpoints)
        at, shown = self.position, dict[str, str]()
        progress = Progress("Training", self.recipe.max_updates, at.update)
        with progress, stop_requests() as signals:
            while not at.is_done(self.recipe):
                validated = self._stretch(lambda: progress.advance(1, **shown), signals)
                self._save(checkpoints)
                if not validated or any(self.ranks.gather(bool(signals))):
                    raise InterruptedError(
                        f"training was stopped and saved at update {at.update}; "
                        "the same command goes on from there"
                    )
                row = at.history[-1]
                shown.update(loss=f"{row['train_loss']:.2f}", BLEU=f"{row['valid_bleu']:.1f}")

    def _choose_weights(self, checkpoints: Checkpoints) -> None:
        at, module, best = self.position, self.task.module.eval(), self.position.best()
        if at.update < self.recipe.max_updates and self.recipe.is_late(at.seconds):
            log.info("Stopped at update %d: max_minutes have passed", at.update)
        elif at.update < self.recipe.max_updates:
            log.info("Stopped early: no better BLEU since update %d", best["update"])
        recent = at.recent(self.recipe.average)
        module.load_state_dict(checkpoints.average(recent))
        if len(recent) > 1 and self.task.validate()["valid_bleu"] >= best["valid_bleu"]:
            log.info("Keeping the mean of updates %d to %d", recent[0], recent[-1])
        else:
            module.load_state_dict(checkpoints.weights(int(best["update"])))
            log.info("Keeping the weights of update %d", best["update"])

    def run(self, folder: Path) -> Position:
        """Train, going on from the checkpoint in `folder` if there is one. The module ends with
        the mean of the last checkpoints or with the best one, whichever validates better."""
        with Checkpoints(folder).held() as checkpoints:
            self.train(checkpoints)
            self._choose_weights(checkpoints)
        return self.position
