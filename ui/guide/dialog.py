"""The guided inventory's window, which leads from step to step."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsProject
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QApplication, QHBoxLayout, QListWidget, QMessageBox, QStackedWidget

from ...core.errors import listing
from ...core.findings import WARNING, Finding
from ...processing_provider.text import tr
from ..commands import command_line, script
from ..dialog import Dialog
from .checking import Check, missing_choice
from .checkpage import CheckPage
from .inputpages import InputPages
from .plan import INVENTORY, Plan
from .running import run_plan
from .runpage import RunPage

CHECK, RUN = 4, 5


def _steps() -> dict[str, str]:
    return {
        tr("Lidar"): tr(
            "Add the lidar as it was delivered. Standwise leaves out noise and finds the ground."
        ),
        tr("Plots"): tr(
            "Choose the field plots: a layer, or a table with their coordinates. Points need the "
            "plots' radius."
        ),
        tr("Trees"): tr(
            "Choose what the crew measured. A tree list also gives species, diameter classes and "
            "log products."
        ),
        tr("Stands"): tr(
            "Choose the stands. Without them, you get the map and the total of all the land."
        ),
        tr("Check"): tr("See that the plots lie on the lidar, and read what the checks found."),
        tr("Run"): tr(
            "Choose a folder, and click Run. You can go on working in QGIS meanwhile. Your "
            "choices are saved with the project."
        ),
    }


class GuideDialog(Dialog):
    def __init__(self, iface: Any) -> None:
        super().__init__(iface, "guide", tr("Guided inventory"), "standwise", "")
        self.check: Check | None = None
        self._is_running = self._is_built = False
        self._plan = (saved := Plan.saved()) or Plan()
        self.inputs = InputPages(self._inputs_changed)
        reword = self.inputs.form.with_labels
        self.check_page, self.run_page = CheckPage(reword), RunPage(reword)
        self.steps, self.pages = QListWidget(), QStackedWidget()
        self.steps.addItems([f"{n}. {name}" for n, name in enumerate(_steps(), 1)])
        self.steps.setFixedWidth(self.steps.sizeHintForColumn(0) + 40)
        self.steps.setSpacing(4)
        for page in (*self.inputs.pages, self.check_page, self.run_page):
            self.pages.addWidget(page)
        self.body.addLayout(row := QHBoxLayout())
        row.addWidget(self.steps)
        row.addWidget(self.pages, 1)
        self.script_button = self.button(
            tr("Copy as Python script"), self._copy_script, self.buttons
        )
        self.again_button = self.button(tr("Check again"), self._check_again, self.buttons)
        self.back_button = self.button(tr("Back"), lambda: self._move(-1), self.buttons)
        self.next_button = self.button(tr("Next"), lambda: self._move(1), self.buttons)
        self.run_button = self.button(tr("Run"), self.run, self.buttons)
        home = QgsProject.instance().homePath()
        self.run_page.folder.setFilePath(
            self._plan.folder or (home and str(Path(home, "inventory")))
        )
        for name, box in self.run_page.documents.items():
            box.setChecked(name in self._plan.documents)
        self._is_built = True
        self.steps.currentRowChanged.connect(self._turn_to)
        self.steps.setCurrentRow(0)
        if saved:
            self.inputs.fill(saved.values, saved.has_trees)
        else:
            self.inputs.propose()

    def plan(self) -> Plan:
        documents = [name for name, box in self.run_page.documents.items() if box.isChecked()]
        return replace(
            self._plan.in_folder(self.run_page.folder.filePath().strip()),
            values=self.inputs.form.values(),
            has_trees=self.inputs.from_trees.isChecked(),
            documents=documents,
        )

    def _is_checked(self) -> bool:
        """Whether the choices as they stand have passed, as far as the run needs."""
        check, plan = self.check, self.plan()
        is_same = check and (check.plan.values, check.plan.has_trees) == (
            plan.values,
            plan.has_trees,
        )
        return bool(check and is_same and check.is_placed and not check.error)

    def update_buttons(self) -> None:
        super().update_buttons()
        step, is_idle = self.steps.currentRow(), not (self._is_running and self.task)
        for button in (self.copy_button, self.script_button, self.run_button):
            button.setVisible(step == RUN)
        self.again_button.setVisible(step == CHECK)
        self.next_button.setVisible(step != RUN)
        self.next_button.setEnabled(
            self._is_checked() if step == CHECK else not self.inputs.is_reading
        )
        self.back_button.setEnabled(step > 0 and is_idle)
        for widget in (self.steps, self.run_button):
            widget.setEnabled(is_idle)

    def show_findings(self, findings: Sequence[Finding]) -> None:
        """The pages show them."""

    def _move(self, steps: int) -> None:
        self.steps.setCurrentRow(self.steps.currentRow() + steps)

    def _turn_to(self, step: int) -> None:
        self.pages.setCurrentIndex(step)
        self.purpose.setText(list(_steps().values())[step])
        if step == CHECK and not self._is_checked():
            self._start_check()
        self.update_buttons()

    def _inputs_changed(self) -> None:
        if self._is_built:
            if self.steps.currentRow() == CHECK and not (self.inputs.is_reading or self.check):
                self._start_check()
            self.update_buttons()

    def _lacks_choice(self) -> bool:
        if missing := missing_choice(self.plan()):
            QTimer.singleShot(0, lambda: self.steps.setCurrentRow(missing[0]))
            self.tell(missing[1], Qgis.MessageLevel.Warning)
        return bool(missing)

    def _check_again(self) -> None:
        """The files may have been corrected."""
        self.cancel()
        self.check = None
        self.inputs.fill({}, self.plan().has_trees)

    def _start_check(self) -> None:
        self.check, self._is_running = None, False
        if self.inputs.is_reading or self._lacks_choice():
            return
        self.check = Check(self, self.plan(), self._show_check)
        self.check.start()
        self._show_check()

    def _show_check(self) -> None:
        if (check := self.check) is None:
            return
        self._plan = replace(self._plan, has_carbon=check.plan.has_carbon)
        layers = {name.lower(): layer for name, layer in self.inputs.layers.items()}
        for subject, placed in check.layers.items():  # It shows the user's own fields, if it can.
            own = layers.get(subject, placed)
            is_same = subject == "plots" and len(own) == len(placed)
            layers[subject] = replace(own, shapes=placed.shapes) if is_same else placed
        self.check_page.show_layers(layers, check.plan.values.get("PLOT_ID"))
        self.check_page.findings.show_all(check.findings, check.error)
        self.check_page.verdict.setText(_verdict(check, self.task is not None))
        if check.error or any(finding.severity == WARNING for finding in check.findings):
            self.check_page.findings.setCurrentRow(0)
        self.update_buttons()

    def command(self) -> str:
        return "\n".join(command_line(*job) for job in self.plan().jobs().items())

    def _copy_script(self) -> None:
        QApplication.clipboard().setText(script(self.plan().jobs()))
        self.tell(tr("The script for QGIS's Python console is on the clipboard."))

    def run_again(self) -> None:
        self.steps.setCurrentRow(RUN)
        if not (self._is_running and self.task):
            self.run()

    def run(self) -> None:
        plan = self.plan()
        if self._lacks_choice():
            return
        if not Path(plan.folder).is_absolute():
            self.tell(tr("Choose a folder for the results."), Qgis.MessageLevel.Warning)
        elif self._may_replace(plan.foreign_files()):
            self._is_running, self._plan = True, plan.as_run()
            self._plan.save()
            self.run_page.show_results({}, "")
            run_plan(self, self._plan, self._show_results)

    def _may_replace(self, files: Sequence[str]) -> bool:
        question = tr("The folder already has {}. Replace them?").format(listing(files))
        yes = QMessageBox.StandardButton.Yes
        return not files or QMessageBox.question(self, self.windowTitle(), question) == yes

    def _show_results(self, findings: list[Finding]) -> None:
        outcome = tr(
            "The inventory is done, and its layers are in the project. Save the project, and "
            "Standwise ▸ Run the inventory again will repeat it."
        )
        if outdated := self._plan.outdated_files():
            cause = tr("These files are from an earlier run, and have its numbers: {}.")
            findings.append(
                Finding(WARNING, "table", cause.format(listing(outdated)), tr("Delete them."))
            )
        self.run_page.show_results(self._plan.outputs(INVENTORY), outcome)
        self.run_page.findings.show_all(findings)
        self.run_page.findings.setVisible(bool(findings))

    def reject(self) -> None:
        """A run goes on, and the choices are kept."""
        if not self._is_running:
            self.cancel()
        if self.check and self.plan() != Plan.saved():
            self.plan().save()
        self.hide()


def _verdict(check: Check, is_busy: bool) -> str:
    warnings = sum(finding.severity == WARNING for finding in check.findings)
    if check.error:
        return tr("The inventory cannot run yet. The first finding says why.")
    if is_busy and check.is_placed:
        return tr("Comparing the plots with the lidar. You need not wait for this.")
    if not check.is_finished:
        return tr("Checking…") if is_busy else tr("The check was stopped.")
    if warnings:
        return tr("The inventory can run, but read the warnings first.")
    return tr("The checks found nothing against these inputs.")
