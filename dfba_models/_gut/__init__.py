"""The gut infection of Frioux et al. (2022), as a community with a host attached."""
