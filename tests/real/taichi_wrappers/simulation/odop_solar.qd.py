from taichi.examples.simulation.odop_solar import SolarSystem

solar = SolarSystem(8, 0.0001)
x, v, center = solar.x, solar.v, solar.center
initialize_particles, integrate = solar.initialize_particles, solar.integrate
