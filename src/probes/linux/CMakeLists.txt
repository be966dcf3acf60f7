runvitals_layer(probes/linux USES rv_os)
