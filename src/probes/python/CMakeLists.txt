runvitals_layer(probes/python USES rv_os)
