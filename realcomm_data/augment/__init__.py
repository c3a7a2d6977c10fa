"""RealComm-Aug: simulated rooms, devices, files and calls."""
