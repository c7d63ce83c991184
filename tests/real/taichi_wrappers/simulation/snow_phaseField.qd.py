import taichi as ti
from taichi.examples.simulation.snow_phaseField import Dendrite

ti.init(default_fp=ti.f64)
snow = Dendrite(n=128)
phi, phi_old, temperature, temperature_old = snow.phi, snow.phi_old, snow.temperature, snow.temperature_old
ratios, weights = snow.dtRatio_rk4, snow.weights_rk4
initialize, step = snow.initialize, snow.advance

__all__ = ["phi", "phi_old", "temperature", "temperature_old", "ratios", "weights", "initialize", "step"]
