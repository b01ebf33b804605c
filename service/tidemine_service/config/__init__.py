"""The service's configuration: a TOML file, overridden by the environment."""

from tidemine_service.config.loading import load_config
from tidemine_service.config.miner import MinerConfig
from tidemine_service.config.service import Config

__all__ = ["Config", "MinerConfig", "load_config"]
