"""The constants of the gut model."""

from dataclasses import dataclass

from .._utils.validation import non_negative


@dataclass(frozen=True, kw_only=True)
class GutParameters:
    """Constants of the gut model of [1]_. Time is in hours, biomass in g/l and the rest in mmol/l.

    All are keyword-only, and 0 or more. The manual's page on the gut model gives their equations.

    Parameters
    ----------
    dilution_rate : float
        Of the lumen.
    glucose_inflow, galactose_inflow, thiosulfate_inflow : float
        Concentrations in what flows in.
    salmonella_washout, faecalibacterium_washout : float
        Multiples of the dilution rate.
    depletion_time, max_uptake, uptake_offset : float
        The constants of every `DepletionLimit`.
    neutrophil_killing : float
        Death rate of both species, per unit of neutrophils.
    oxygen_toxicity, oxygen_toxicity_half_saturation : float
        The commensal's highest death rate from oxygen, and the level that gives half of it.
    neutrophil_transfer, nitric_oxide_transfer, oxygen_transfer, butyrate_transfer : float
        Rates of exchange between the epithelium and the lumen.
    glucose_oxidation, galactose_oxidation, nitric_oxide_oxidation, thiosulfate_oxidation : float
        Rates in the lumen, per unit of oxygen.
    neutrophil_decay, nitric_oxide_decay, oxygen_decay : float
        Rates of decay.
    neutrophil_activation, nitric_oxide_activation : float
        The strength with which inflammation sustains itself.
    neutrophil_capacity, nitric_oxide_capacity : float
        The levels at which it does so.
    butyrate_half_saturation : float
        The butyrate that raises the threshold of inflammation to half of those levels.
    oxygen_supply, butyrate_oxidation : float
        The host's supply of oxygen, and the rate at which it burns butyrate with it.
    virulence, virulence_threshold : float
        The source of inflammation, and the Salmonella above which it acts.
    dose_time : float
        When the dose arrives.

    References
    ----------
    .. [1] Frioux et al. (2022), hal-03635862, Table A.1.

    Examples
    --------
    >>> from dfba_models import GutModel, GutParameters
    >>> GutModel(GutParameters(virulence=0.01))
    <GutModel with {'virulence': 0.01}>
    """

    # From the paper's Table A.1, with each one's symbol in the equations
    dilution_rate: float = 1 / 24  # D
    neutrophil_killing: float = 0.3  # rho
    oxygen_toxicity: float = 0.2  # alpha
    oxygen_toxicity_half_saturation: float = 0.1  # K_O
    neutrophil_transfer: float = 1.0  # gamma
    nitric_oxide_transfer: float = 1.0
    oxygen_transfer: float = 1.0
    butyrate_transfer: float = 1.0
    glucose_oxidation: float = 10.0  # beta
    galactose_oxidation: float = 10.0
    nitric_oxide_oxidation: float = 10.0
    thiosulfate_oxidation: float = 10.0
    neutrophil_decay: float = 0.01  # d
    nitric_oxide_decay: float = 0.01
    oxygen_decay: float = 0.01
    butyrate_half_saturation: float = 1.5  # K_but
    neutrophil_capacity: float = 0.1  # L_n
    nitric_oxide_capacity: float = 0.01  # L_NO
    oxygen_supply: float = 1 / 24  # L_O

    # Not published; chosen so that the run shows the infection that the paper describes
    glucose_inflow: float = 0.45  # m_in
    galactose_inflow: float = 0.45
    thiosulfate_inflow: float = 0.45
    depletion_time: float = 0.75  # L_dt
    max_uptake: float = 4.0  # S_max
    uptake_offset: float = 1e-6  # eps
    neutrophil_activation: float = 5.0  # C_n
    nitric_oxide_activation: float = 10.0  # C_NO
    butyrate_oxidation: float = 300.0  # lambda
    virulence: float = 0.025  # V_max
    virulence_threshold: float = 0.005  # S_virulent
    salmonella_washout: float = 1.0  # a multiple of D
    faecalibacterium_washout: float = 1.0
    dose_time: float = 40.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            non_negative(value, f"The parameter {name!r}")
