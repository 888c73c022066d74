baseline: current
margin: 0.1    # twenty tasks cannot show less
no_new_perturbed_failures: high
