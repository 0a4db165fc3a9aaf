"""Field work: from tree lists to plot values, and where to put new plots."""
