"""Any game as a Gymnasium environment. The agent is the prover."""

from pacgym.envs.single import ProverEnv
from pacgym.envs.vector import ProverVectorEnv

__all__ = ["ProverEnv", "ProverVectorEnv"]
